"""BertGCN and BertGAT: an encoder and a GNN, trained jointly."""
