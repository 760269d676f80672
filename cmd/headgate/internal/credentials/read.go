// Package credentials reads the file that holds a SASL login, so that no password need stand on a command line:
//
//	mechanism=SCRAM-SHA-512
//	username=alice
//	password=secret
package credentials

import (
	"fmt"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/propertiesfile"
	"github.com/headgate-kafka/headgate/wire/client"
)

// Read returns the credentials in the properties file at path.
func Read(path string) (*client.Credentials, error) {
	entries, err := propertiesfile.Read(path)
	if err != nil {
		return nil, err
	}
	var mechanism, user, password string
	for i, entry := range entries {
		switch entry.Key {
		case "mechanism", "sasl.mechanism", "sasl.mechanisms": // the longer names are those of kcat's files
			mechanism = entry.Value
		case "username", "sasl.username":
			user = entry.Value
		case "password", "sasl.password":
			password = entry.Value
		default:
			// The key is not quoted: in a malformed file it may be the password.
			return nil, fmt.Errorf("%s: entry %d is none of mechanism=, username= and password=", path, i+1)
		}
	}
	if mechanism == "" || user == "" || password == "" {
		return nil, fmt.Errorf("%s needs three lines with values: mechanism=, username= and password=", path)
	}
	credentials, err := client.NewCredentials(mechanism, user, password)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return credentials, nil
}
