clients: 150
