package network

// CNI holds a node's directories for the programs of network plugins, and for their configuration.
type CNI struct {
	Bin    string `json:"bin"`
	Config string `json:"config"`
}
