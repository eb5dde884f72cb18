"""Tables, graph files and graph objects to a `Graph`."""
