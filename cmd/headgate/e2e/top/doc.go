// Package top tests headgate top and headgate kick as an operator uses them: on a terminal, in a
// script, and during incidents before a real Kafka. With -update, those renew docs/top.svg.
package top
