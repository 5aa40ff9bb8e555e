"""`npm run check` on a copy of the review page with one more file."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
STATIC = Path("src/heartread/review/static")
CONFIGURATION = (".gitignore", "biome.json", "package.json", "tsconfig.json")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (ROOT / "node_modules").is_dir(), reason="needs Node.js and `npm ci`"),
]


@pytest.mark.parametrize(
    ("expression", "exit_code", "expected_output"),
    [
        ('ask("state")', 0, "tsc found no errors"),
        ('ask("state").missing', 1, "added.js(3,36): error TS2339"),
        ('ask("state") == 1', 1, "noDoubleEquals"),
    ],
)
def test_new_file_is_checked_but_its_excluded_import_is_not(
    tmp_path, expression, exit_code, expected_output
):
    for directory in (STATIC, "scripts"):
        shutil.copytree(ROOT / directory, tmp_path / directory)
    for name in CONFIGURATION:
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "node_modules").symlink_to(ROOT / "node_modules")
    source = f'import {{ ask }} from "./server.js";\n\nexport const result = {expression};\n'
    (tmp_path / STATIC / "added.js").write_text(source)
    result = subprocess.run(["npm", "run", "check"], cwd=tmp_path, capture_output=True, text=True)
    output = result.stdout + result.stderr
    assert (result.returncode, expected_output in output) == (exit_code, True), output
    assert "static/server.js" not in output
