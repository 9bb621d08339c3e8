"""kpt packages, rendered without kpt."""
