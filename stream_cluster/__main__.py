from stream_cluster.cli import main

raise SystemExit(main())
