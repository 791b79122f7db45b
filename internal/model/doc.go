// Package model groups the pure core: values, rules and judgements. Its packages do no I/O, read no clock, and import
// only each other and scenarios. A verdict is made in judge, from the records that evidence defines.
package model
