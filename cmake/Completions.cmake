# Puts each script where its shell looks for it under `share`.
function(qwick_install_completions share)
  set(scripts ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../completions)
  install(FILES ${scripts}/qwick.bash DESTINATION ${share}/bash-completion/completions RENAME qwick ${ARGN})
  install(FILES ${scripts}/qwick.fish DESTINATION ${share}/fish/vendor_completions.d ${ARGN})
  # Debian's zsh reads only the second under /usr, and only the first under /usr/local.
  install(FILES ${scripts}/_qwick DESTINATION ${share}/zsh/site-functions ${ARGN})
  install(FILES ${scripts}/_qwick DESTINATION ${share}/zsh/vendor-completions ${ARGN})
endfunction()
