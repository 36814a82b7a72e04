package session

var AnyValue, OnlyDefault = anyValue, onlyDefault
