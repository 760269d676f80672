package wire

// RecordError names one record for which its batch was refused.
type RecordError struct {
	Index   int32  // the record's position in its batch, from 0
	Message string // empty is sent as null
}
