fluoro_python_tests(docs commands layout references)

# Compiled here only for the linters.
add_library(docs_programs OBJECT EXCLUDE_FROM_ALL programs/app.c)
