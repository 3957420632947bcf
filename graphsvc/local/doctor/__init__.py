"""The checks of `graphsvc doctor`. None of them changes the installation."""
