package revision_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"countersign/internal/rules/arguments"
	"countersign/internal/rules/revision"
)

func TestACallRevisesAnotherOnlyIfItIsAboutTheSameThing(t *testing.T) {
	for _, c := range []struct {
		earlier, later string
		revises        bool
	}{
		{`{"customer":"Ann Lee","amount":900}`, `{"customer":"Ann Lee","amount":450}`, true},
		{`{"customer":"Ann Lee","amount":900}`, `{"customer":"Bo Lee","amount":900}`, false},
		{`{"for":"alice","amount":7}`, `{"for":"bob","amount":7}`, false},
		{`{"who":"alice","amount":7}`, `{"who":"bob","amount":7}`, false},
		{`{"customerId":17,"amount":900}`, `{"customerId":18,"amount":900}`, false},
		{`{"refund":{"whom":"cus_17","reason":"late"}}`, `{"refund":{"whom":"cus_18","reason":"late"}}`, false},
		{`{"to":["a@x.example","b@x.example"],"body":"Hi"}`, `{"to":["a@x.example"],"body":"Dear Ann"}`, true},
		{`{"to":["a@x.example"],"body":"Hi"}`, `{"to":["c@x.example"],"body":"Hi"}`, false},
		{`{"id":"ws_1","at":"2027-01-02T10:00:00Z"}`, `{"id":"ws_1","at":"2027-02-01T10:00:00Z"}`, true},
		{`{"id":"ws_1","request_id":"r1"}`, `{"id":"ws_1","request_id":"r2"}`, true},
		{`{"sql":"DELETE FROM users"}`, `{"sql":"DELETE FROM users WHERE id = 7"}`, true},
		{`{"command":"git push --force"}`, `{"command":"npm publish"}`, false},
		{`{}`, `{}`, false},
		{``, `{"id":1}`, false},
	} {
		revises := revision.Likely([]byte(c.earlier), []byte(c.later), []arguments.Path{{"request_id"}})
		assert.Equal(t, c.revises, revises, "%s after %s", c.later, c.earlier)
	}
}
