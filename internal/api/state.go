package api

// State is where an operation stands.
type State string

// The first four states are open, and the rest have ended.
const (
	Blocked   State = "blocked"
	Prepared  State = "prepared"
	Sent      State = "sent"
	Unknown   State = "unknown"
	Denied    State = "denied"
	Expired   State = "expired"
	Cancelled State = "cancelled"
	Confirmed State = "confirmed"
	Failed    State = "failed"
)

var States = []State{Blocked, Prepared, Sent, Unknown, Denied, Expired, Cancelled, Confirmed, Failed}

// Unsent reports whether the operation is open and nothing of it has left.
func (s State) Unsent() bool { return s == Blocked || s == Prepared }

// Ended reports whether nothing more is to be done.
func (s State) Ended() bool { return !s.Unsent() && s != Sent && s != Unknown }

// Settlement is the evidence for an operation's outcome.
type Settlement string

const (
	ByAnswer     Settlement = "answer"
	ByVerified   Settlement = "verified_answer"
	ByLateAnswer Settlement = "late_answer"
	ByCorrection Settlement = "correction" // a late success, after it had been marked failed
	ByReadBack   Settlement = "read_back"
	ByTask       Settlement = "task"
	ByAbsence    Settlement = "absence"
	ByResend     Settlement = "resend"
	ByEvidence   Settlement = "evidence" // a person's
	ByHand       Settlement = "by_hand"
	ByReport     Settlement = "report" // the agent's
)

// Sentence says how an outcome is known.
func (s Settlement) Sentence() string { return settlementSentences[s] }

var settlementSentences = map[Settlement]string{
	ByAnswer:     "as the tool answered",
	ByVerified:   "as the tool answered and a read-back agreed",
	ByLateAnswer: "as the tool answered, late",
	ByCorrection: "as a late success showed, after it had been marked failed",
	ByReadBack:   "as a read-back showed",
	ByTask:       "as the remote agent said when asked for its task",
	ByAbsence:    "as a read-back found no trace of it",
	ByResend:     "as the tool answered to a resend under the same key",
	ByEvidence:   "on a person's evidence",
	ByHand:       "as a grantor did it by hand",
	ByReport:     "as reported by the agent",
}
