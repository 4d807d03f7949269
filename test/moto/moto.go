// Package moto runs moto, an independent implementation of AWS's APIs, on loopback.
package moto

import (
	"fmt"
	"net"
	"time"

	"cistern.dev/cistern/test/programs"
)

// Account owns all that is made with an access key that moto did not issue.
const Account = "123456789012"

// A Server takes any credentials, and enforces no permission or quota.
type Server struct {
	// URL is for AWS_ENDPOINT_URL.
	URL string

	process *programs.Process
}

// Start runs a server until Stop.
func Start() (*Server, error) {
	address, err := programs.FreeAddress()
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(address)
	process, err := programs.Start("moto_server", []string{"AWS_EC2_METADATA_DISABLED=true"}, "--host", host, "--port", port)
	if err != nil {
		return nil, err
	}
	err = programs.Await(3*time.Minute, func() error {
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
	if err != nil {
		process.Kill()
		return nil, fmt.Errorf("moto did not start: %w\n%s", err, process.Output())
	}
	return &Server{URL: "http://" + address, process: process}, nil
}

// Stop ends the server.
func (s *Server) Stop() { s.process.Kill() }
