from twinrun.cli.main import main

main()
