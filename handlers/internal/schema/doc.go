// Package schema finds fields in Kafka's requests and responses, in place and
// without decoding them: topics, groups, transactional ids, broker addresses,
// error codes and the throttle time, for every API and version.
//
// The file table.txt lists the fields of each message, and marks those that have
// a [Kind]. A [Query] names the kinds that a caller wants. On first use it
// compiles an API's part of the table into steps, one list for each version, in
// which all else is only stepped over. A [Walker] runs those steps:
//
//	var topics = schema.Requests(schema.Topic | schema.TopicID)
//
//	walker := topics.Walk(key, version, len(body))
//	for {
//		field, err := walker.Next(body, 0)
//		if err != nil || field.Kind == schema.End {
//			break
//		}
//	}
//
// A walker holds no bytes, allocates nothing, and can stop anywhere to wait for
// more input. Its work is bounded by the bytes that it is shown, whatever counts
// they declare. It never looks at records, so those need not arrive at all.
//
// The table is generated from kmsg. After upgrading that, run
//
//	go test ./handlers/internal/schema -run Table -update
//
// and read the difference. The test asks for a decision on each new field that
// could be of one of the kinds.
package schema
