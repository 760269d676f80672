package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// logMarker is the file that makes a directory Headgate's.
const logMarker = "headgate.json"

// chooseDirectory picks from Kafka's list of log directories the one that holds the
// log, or else the first. A list in another order therefore finds the same records.
func (c *Config) chooseDirectory() error {
	a := c.given["data.dir"]
	listed, _ := parseList(c.Broker.Directory, ",", func(path string) (string, error) { return path, nil })
	switch {
	case len(listed) == 0:
		return a.refuse("it is empty; name a directory, or remove it")
	case len(listed) > 1 && a.Key == "data.dir":
		return a.refuse("want one directory, not a list")
	}
	used := slices.DeleteFunc(slices.Clone(listed), func(directory string) bool {
		_, err := os.Stat(filepath.Join(directory, logMarker))
		return os.IsNotExist(err)
	})
	if len(used) > 1 {
		return a.refuse("%s and %s may each hold a log; name only the one to serve", used[0], used[1])
	}
	c.Broker.Directory = append(used, listed...)[0]
	if len(listed) > 1 {
		c.Warnings = append(c.Warnings, fmt.Sprintf("%s lists several directories, and Headgate uses only %s", a.Key, c.Broker.Directory))
	}
	return nil
}
