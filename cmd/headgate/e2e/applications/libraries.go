//go:build tools

package applications

// The programs under testdata need these in go.mod, and go mod tidy does not look there.
import (
	_ "github.com/IBM/sarama"
	_ "github.com/segmentio/kafka-go"
)
