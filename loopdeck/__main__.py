from loopdeck.cli.main import main

main()
