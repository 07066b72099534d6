package rest

import (
	"net/http"

	"github.com/sirupsen/logrus"
)

// audit logs who asked for a change, and how it was answered. Refusals are
// logged too: an attempt is worth knowing of.
func (c caller) audit(logger logrus.FieldLogger, event string, fields logrus.Fields, status int) {
	outcome := "accepted"
	if status >= http.StatusInternalServerError {
		outcome = "unknown"
	} else if status >= http.StatusMultipleChoices {
		outcome = "refused"
	}
	entry := logger.WithFields(logrus.Fields{
		"action": "drover_audit", "event": event, "outcome": outcome, "status": status,
		"user": c.principal.Username, "remote_address": c.RemoteAddr,
	})
	for name, field := range fields {
		if text, ok := field.(string); ok && len(text) > maxAuditedLength {
			field = text[:maxAuditedLength]
		}
		if field != "" {
			entry = entry.WithField(name, field)
		}
	}
	entry.Info("audit: " + event + " " + outcome)
}

// maxAuditedLength bounds what a refused request can write to the log.
const maxAuditedLength = 260

func statusAfter(err error, success int) int {
	if err != nil {
		return statusOf(err)
	}
	return success
}
