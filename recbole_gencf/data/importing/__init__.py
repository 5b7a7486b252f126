"""Reading users' tables, in the forms that they bring."""
