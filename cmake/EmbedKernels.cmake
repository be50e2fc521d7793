# Script mode: writes OUTPUT, a C++ file that holds the text of FILES (relative to FOLDER).

set(entries "")
foreach(file IN LISTS FILES)
  file(READ ${FOLDER}/${file} text)
  string(APPEND entries "    {\"${file}\", R\"opencl(${text})opencl\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"fovea/kernels/embedded.h\"

namespace fovea::kernels {

static constexpr File kFiles[] = {
${entries}};

std::span<const File> EmbeddedFiles() { return kFiles; }

}  // namespace fovea::kernels
")
