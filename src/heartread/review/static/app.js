// The review page. Each module listens for the changes that concern it; see store.js.

import "./choice.js";
import "./commands.js";
import "./evidence.js";
import "./families.js";
import "./fields.js";
import "./findings.js";
import "./overview.js";
import "./pointer.js";
import "./signal.js";
import { byId } from "./dom.js";
import { changed, isResting, setting } from "./store.js";

document.title = `${setting.name}: heartread review`;
document.body.classList.toggle("resting", isResting);
byId("name").textContent = setting.name;
changed("state", "choice");
