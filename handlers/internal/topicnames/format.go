package topicnames

import (
	"encoding/base64"
	"fmt"
)

// MaxBytes is Kafka's limit on the length of a topic's name.
const MaxBytes = 249

// FormatID writes an id as Kafka's tools and files do. A cluster's id has the same form as a topic's.
func FormatID(id [16]byte) string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// ParseID reads what [FormatID] writes.
func ParseID(text string) ([16]byte, error) {
	id, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(id) != 16 {
		return [16]byte{}, fmt.Errorf("%q is not an id", text)
	}
	return [16]byte(id), nil
}
