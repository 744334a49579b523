// Package doctest holds the documentation, and what it promises of the module, to the repository.
package doctest
