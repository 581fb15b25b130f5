"""The Sessions screen: find, import and open sessions."""
