from podshed.cli.main import main

main()
