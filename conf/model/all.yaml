names: [adaptive, global, individual]
