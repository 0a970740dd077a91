from spantally_collector.commands import main

main()
