from spitguard.cli import main

main()
