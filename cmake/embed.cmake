# Writes OUTPUT, a C++ source that holds FILES (paths from ROOT) as text.
set(entries "")
foreach(path IN LISTS FILES)
  file(READ "${ROOT}/${path}" text)
  string(APPEND entries "    {\"${path}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"engine/tensor/embedded.hpp\"

std::span<const ulp::EmbeddedFile> ulp::embeddedFiles() {
  static constexpr EmbeddedFile files[] = {
${entries}  };
  return files;
}
")
