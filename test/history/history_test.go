package history

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func at(second int) time.Time { return time.Unix(int64(second), 0) }

func read(value, from, to int) Op { return Op{Value: value, Asked: at(from), Ended: at(to)} }

func wrote(value, from, to int) Op {
	op := read(value, from, to)
	op.Write = true
	return op
}

func mayHave(value, from, to int) Op {
	op := wrote(value, from, to)
	op.Unsure = true
	return op
}

func unlogged(value, from, to int) Op {
	op := mayHave(value, from, to)
	op.Unlogged = true
	return op
}

func verdict(ops []Op) error {
	var h History
	for _, op := range ops {
		h.Add(op)
	}
	return h.Check()
}

func TestGoodHistoriesAreAccepted(t *testing.T) {
	for name, ops := range map[string][]Op{
		"in order":                       {read(Absent, 0, 1), wrote(1, 2, 3), read(1, 4, 5), wrote(Absent, 6, 7), read(Absent, 8, 9)},
		"a read during a write":          {wrote(1, 0, 9), read(Absent, 1, 2), read(1, 3, 4)},
		"an unsure write never happens":  {wrote(1, 0, 1), mayHave(2, 2, 3), read(1, 4, 5)},
		"a refused write is taken back":  {wrote(1, 0, 1), unlogged(2, 2, 3), read(2, 4, 5), read(1, 6, 7)},
		"a refused delete is taken back": {wrote(1, 0, 1), unlogged(Absent, 2, 3), wrote(Absent, 4, 5), read(Absent, 6, 7), read(1, 8, 9)},
		"an unsure write happens late":   {mayHave(1, 0, 1), wrote(2, 2, 3), read(2, 4, 5), read(1, 6, 7)},
		"an unsure delete happens later": {wrote(1, 0, 1), mayHave(Absent, 2, 3), read(1, 4, 5), read(Absent, 6, 7)},
	} {
		assert.NoError(t, verdict(ops), name)
	}
}

func TestBadHistoriesAreRejected(t *testing.T) {
	for name, ops := range map[string][]Op{
		"an acknowledged write is lost":    {wrote(1, 0, 1), read(Absent, 2, 3)},
		"a loss beside a refused write":    {wrote(1, 0, 1), unlogged(2, 2, 3), read(Absent, 4, 5)},
		"a loss after a refused delete":    {unlogged(Absent, 0, 1), wrote(1, 2, 3), read(Absent, 4, 5), read(1, 6, 7)},
		"a superseded copy answers":        {wrote(1, 0, 1), wrote(2, 2, 3), read(1, 4, 5), read(2, 6, 7)},
		"a deleted object comes back":      {wrote(1, 0, 1), wrote(Absent, 2, 3), read(1, 4, 5)},
		"a value that nobody wrote":        {read(7, 0, 1)},
		"an unsure write is seen early":    {read(1, 0, 1), mayHave(1, 2, 3)},
		"an unsure write is taken back":    {wrote(1, 0, 1), mayHave(2, 2, 3), read(2, 4, 5), read(1, 6, 7)},
		"an unsure write happens twice":    {mayHave(1, 0, 1), read(1, 2, 3), wrote(2, 4, 5), read(1, 6, 7)},
		"unsure writes do not hide a loss": {wrote(1, 0, 1), mayHave(2, 2, 3), mayHave(3, 4, 5), read(Absent, 6, 7)},
	} {
		assert.ErrorContains(t, verdict(ops), "Illegal", name)
	}
}

func TestTheReportEndsAtTheReadThatWentWrong(t *testing.T) {
	err := verdict([]Op{wrote(1, 0, 1), wrote(2, 2, 3), read(1, 4, 5), read(2, 6, 7)})
	require.Error(t, err)
	assert.Regexp(t, `00:00:05.000 read 1 at \?$`, err.Error())
}

func TestAScanFindsWhatIsMissingAndWhatIsExtra(t *testing.T) {
	for name, c := range map[string]struct {
		scan map[int]int
		good bool
	}{"whole": {map[int]int{0: 1}, true}, "missing": {nil, false}, "extra": {map[int]int{0: 1, 5: 2}, false}} {
		var h History
		h.Add(wrote(1, 0, 1))
		h.AddScan(c.scan, at(2), at(3), "")
		assert.Equal(t, c.good, h.Check() == nil, name)
	}
}
