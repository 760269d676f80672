package relay

import "github.com/headgate-kafka/headgate/handlers/internal/metrics"

// upload is a request that has begun to go to the broker before all of it has arrived. The rest passes
// unseen, except for the headers of its batches while somebody wants those counted.
type upload struct {
	exchange *exchange // nil if there is none, or its broker has answered early; with acks=0 it is in no queue
	left     int       // bytes that have been neither sent nor left to the reactor's Pass
}

// passUpload leaves as much to the reactor as need not be seen.
func (d *downstream) passUpload() {
	unseen := d.upload.left
	if e := d.upload.exchange; e != nil {
		unseen = e.record.Skip(unseen)
	}
	d.input, d.upload.left = uploading, d.upload.left-unseen
	d.conn.Pass(unseen)
	if d.upload.left > 0 {
		d.conn.Want(1) // The client may still stall within the frame.
	}
}

// continueUpload takes the start of the input, which lies within the frame.
func (d *downstream) continueUpload(data []byte) (taken int) {
	taken = min(len(data), d.upload.left)
	if e := d.upload.exchange; e != nil {
		e.record.SeeRequest(data[:taken])
	}
	d.upload.left -= taken
	d.upstream.send(data[:taken], d.upload.left)
	if d.upload.left > 0 {
		d.passUpload()
	} else {
		d.uploaded()
	}
	return taken
}

func (d *downstream) uploaded() {
	e := d.upload.exchange
	d.input, d.upload = reading, upload{}
	switch {
	case e == nil:
	case e.downstream == nil:
		e.endUnanswered(metrics.Now())
	default:
		e.endUpload(metrics.Now())
	}
}
