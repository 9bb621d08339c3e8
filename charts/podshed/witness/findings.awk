# The witness's findings. The arguments are the folders in /proc, and the input has each file's ctime, mode
# and name, ended by // since a name may hold a newline. Its last line says how the walk went.

function encoded(name,  text, n, char) {
  for (n = 1; n <= length(name); n++) {
    if (length(text) > 200) return text "..."
    char = substr(name, n, 1)
    text = text (char in codes ? codes[char] : char)
  }
  return text
}

# A termination message holds 4,096 bytes.
function show(kind, name) {
  if (length(names) < 3700) names = names kind encoded(name) "\n"
}

function show_file(path) {
  files++
  show("f", path)
}

function content(file,  text, line) {
  while ((getline line < file) > 0) text = text line " "
  close(file)
  return text
}

# A process is a leftover if it is new, and in no session whose leader came from the runtime and still runs.
function find_leftovers(  n, stat, name, field, born, leaders, session_of, name_of) {
  born = since * 100 - boot
  leaders[main_session]
  for (n = 1; n < ARGC; n++) {
    name = stat = content(ARGV[n] "/stat")
    sub(/^.*\) /, "", stat)
    if (split(stat, field, " ") < 20) continue
    if (field[2] == 0) leaders[field[4]]
    else if (field[1] != "Z" && field[20] >= born && index(content(ARGV[n] "/cgroup"), id)) {
      name = substr(name, 1, length(name) - length(stat) - 2)
      name_of[n] = substr(name, index(name, "(") + 1)
      session_of[n] = field[4]
    }
  }
  for (n in name_of) if (!(session_of[n] in leaders) && ++processes <= 10) show("p", name_of[n])
}

BEGIN {
  for (n = 1; n < 256; n++) if (n < 32 || n == 37 || n > 126) codes[sprintf("%c", n)] = sprintf("%%%02X", n)
  find_leftovers()
  ARGC = 1
  from = strftime("%Y-%m-%d %H:%M:%S", int(since)) substr(since, index(since, "."))
  deadline = systime() + 3
}

record == "" && /^(whole|gaps)$/ {
  walk = $0
  next
}

{ record = record $0 }

!/\/\/$/ {
  record = record "\n"
  next
}

# A folder comes before its entries. One that changed while none of them did has lost one, or is new.
{
  if (record >= from) {
    parent = path = substr(record, 49, length(record) - 50)
    if (sub(/\/[^\/]*$/, "/", parent) && parent in folders) delete folders[parent]
    if (substr(record, 37, 1) == "d" && length(folders) < 1000) folders[path "/"]
    else show_file(path)
  }
  record = ""
  walk = "cut"
  if (++seen >= 100000 || seen % 500 == 0 && systime() > deadline) exit
}

END {
  for (path in folders) show_file(path)
  printf "{\"walk\":\"%s\",\"files\":%d,\"processes\":%d}\n%s", seen ? walk : "none", files, processes, names
}
