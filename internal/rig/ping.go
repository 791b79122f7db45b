package rig

import "context"

// Ping makes one round trip on the connection that the client's tunnels share.
func (c *Client) Ping(ctx context.Context) error {
	_, err := call[string](ctx, c, PathIdentify, struct{}{})
	return err
}
