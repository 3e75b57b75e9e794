package engine

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
)

// DeploymentID names the database. It is no secret, and never changes.
func (e *Engine) DeploymentID() string {
	mac := hmac.New(sha256.New, e.store.Secret())
	mac.Write([]byte("deployment id"))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}
