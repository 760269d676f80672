// Headgate is a low-latency front end that speaks the Kafka protocol. It answers
// from an embedded log, or stands before an Apache Kafka cluster.
package main

import (
	"os"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/cli"
)

func main() {
	os.Exit(cli.Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
