# qwick lists what may stand in place of the last word. Where it lists nothing, a file name may.
_qwick() {
  local -a words
  # COMP_WORDS is cut at colons, which the names of models hold.
  read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
  if [[ ${COMP_LINE:COMP_POINT-1:1} == [[:space:]] ]]; then words+=(""); fi
  mapfile -t COMPREPLY < <("${1/#\~/$HOME}" --complete "${words[@]:1}" 2>/dev/null)
  # Bash replaces only what follows the last colon.
  local head=${words[-1]%"$2"}
  COMPREPLY=("${COMPREPLY[@]#"$head"}")
}
complete -o default -F _qwick qwick
