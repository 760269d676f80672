package wire

import "github.com/headgate-kafka/headgate/wire/internal/primitive"

// firstTopicIDVersion is where both Produce and Fetch swap names for ids.
const firstTopicIDVersion = 13

// TopicHeader opens a run of partitions in a Produce or Fetch message.
type TopicHeader struct {
	Name       []byte   // up to version 12; borrowed from the body
	ID         [16]byte // from version 13
	Partitions int      // how many follow
}

// topicReader walks the topics and partitions that Produce and Fetch share.
type topicReader struct {
	reader         primitive.Reader
	version        int16
	partitionsLeft int // in the current topic
}

func (t *topicReader) beginTopic() (topic TopicHeader) {
	if t.version >= firstTopicIDVersion {
		topic.ID = t.reader.UUID()
	} else {
		topic.Name = t.reader.String()
	}
	topic.Partitions = t.reader.ArrayLength()
	t.partitionsLeft = topic.Partitions
	if t.partitionsLeft == 0 {
		t.reader.SkipTags()
	}
	return topic
}

func (t *topicReader) endPartition() {
	t.reader.SkipTags()
	t.partitionsLeft--
	if t.partitionsLeft == 0 {
		t.reader.SkipTags()
	}
}

// topicWriter is topicReader's twin. A structure's closing tags are written
// when the next one begins, because in Fetch they follow records that may lie
// in a file.
type topicWriter struct {
	writer      primitive.Writer
	version     int16
	inTopic     bool
	inPartition bool
}

func (t *topicWriter) beginTopic(topic TopicHeader) {
	t.endTopic()
	if t.version >= firstTopicIDVersion {
		t.writer.Bytes = append(t.writer.Bytes, topic.ID[:]...)
	} else {
		primitive.WriteString(&t.writer, topic.Name)
	}
	t.writer.Length(topic.Partitions)
	t.inTopic = true
}

func (t *topicWriter) beginPartition(index int32, code ErrorCode) {
	t.endPartition()
	t.writer.Int32(index)
	t.writer.Int16(int16(code))
	t.inPartition = true
}

func (t *topicWriter) endPartition() {
	if t.inPartition {
		t.writer.NoTags()
		t.inPartition = false
	}
}

func (t *topicWriter) endTopic() {
	t.endPartition()
	if t.inTopic {
		t.writer.NoTags()
		t.inTopic = false
	}
}
