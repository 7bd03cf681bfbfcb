from shelflife.cli import main

main()
