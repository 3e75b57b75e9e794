package client

import (
	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/value"
)

type decoder[R any] struct{}

func (decoder[R]) decode(root result.Node) (R, error) { return value.Decode[R](result.JSON(root)) }
