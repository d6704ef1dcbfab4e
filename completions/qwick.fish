# qwick lists what may stand in place of the last word, and fish adds file names.
function __qwick_candidates
    set -l words (commandline -opc)
    set -l last (commandline -ct)
    qwick --complete $words[2..] "$last" 2>/dev/null
end
complete -c qwick -a '(__qwick_candidates)'
