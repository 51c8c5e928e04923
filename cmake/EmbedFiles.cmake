# Run as a script: writes OUTPUT, a list of initializers {"name", "contents"} for the text FILES.

set(entries "")
foreach(path IN LISTS FILES)
  cmake_path(GET path FILENAME name)
  file(READ "${path}" contents)
  string(APPEND entries "{\"${name}\", R\"embedded(${contents})embedded\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "${entries}")
