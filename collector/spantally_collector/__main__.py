from spantally_collector.cli import main

main()
