fluoro_python_tests(docs)

# Compiled here only for the linters.
add_library(docs_programs OBJECT EXCLUDE_FROM_ALL programs/app.c)
