# qwick_embed_chat_page(<source>) adds the rule for a source file that holds web/ and the libraries that it uses.
function(qwick_embed_chat_page source)
  set(web ${PROJECT_SOURCE_DIR}/web)
  file(GLOB_RECURSE own RELATIVE ${web} CONFIGURE_DEPENDS ${web}/*.js ${web}/*.css ${web}/*.svg)
  list(TRANSFORM own PREPEND /web/ OUTPUT_VARIABLE paths)
  list(TRANSFORM own PREPEND ${web}/ OUTPUT_VARIABLE files)
  list(APPEND paths /)
  list(APPEND files ${web}/index.html)

  foreach(library marked purify highlight katex)
    string(TOUPPER QWICK_${library}_JS found)
    find_file(${found} ${library}.min.js PATHS /usr/share/javascript /usr/share/nodejs
      PATH_SUFFIXES marked dompurify/dist highlight.js katex NO_CMAKE_FIND_ROOT_PATH)
    if(NOT ${found})
      message(WARNING "The server will have no chat page, since ${library}.min.js is missing. Install libjs-marked, "
        "node-dompurify, libjs-highlight.js and libjs-katex, or set ${found}.")
      set(paths "")
      set(files "")
      break()
    endif()
    list(APPEND paths /web/lib/${library}.js)
    list(APPEND files ${${found}})
  endforeach()

  foreach(package libjs-marked node-dompurify libjs-highlight.js libjs-katex)
    install(FILES /usr/share/doc/${package}/copyright TYPE DOC RENAME LICENSE.${package} OPTIONAL)
  endforeach()

  qwick_embed_files(${source} server/page/files.h server::page::embedded_files "${paths}" "${files}")
endfunction()
