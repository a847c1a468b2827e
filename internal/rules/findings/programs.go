package findings

// Bounds on the SQL and the commands that are read in one call. Reading a command costs far more for each byte.
const (
	maxProgramBytes = 256 << 10
	commandCost     = 16
)

// checkPrograms points out what SQL and shell commands do.
func (c *check) checkPrograms() {
	for i := range c.fields {
		switch f := &c.fields[i]; f.form {
		case statements:
			c.checkSQL(f, f.text)
		case command:
			c.checkCommand(f, f.text)
		}
	}
}

// afford gives as much of a program as may still be read, and says so if that is not all.
func (c *check) afford(f *field, text string, cost int) (part string, whole bool) {
	part = text[:min(len(text), (maxProgramBytes-c.programs)/cost)]
	c.programs += len(part) * cost
	if len(part) < len(text) {
		c.sayTooLong(f)
	}
	return part, len(part) == len(text)
}

func (c *check) sayTooLong(f *field) {
	c.say(Caution, words("{}", f.label()), words("is too long to check to its end"))
}
