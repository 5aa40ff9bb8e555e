from heartread.cli import main

main()
