"""The compiler in an editor: a language server with no checks of its own."""
