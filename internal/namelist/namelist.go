// Package namelist puts a list of any length into a message.
package namelist

import (
	"fmt"
	"strings"
)

// shown bounds the names in one message.
const shown = 20

// Join gives the first names, and counts the rest.
func Join(names []string) string {
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
