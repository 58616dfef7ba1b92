-- Drives Neovim's own client, set up with the lines that docs/editors.md gives. Run by editors/ci.

local editors = vim.fs.dirname(vim.fs.dirname(vim.fs.abspath(arg[0])))

local function read(path)
  local file = assert(io.open(path, "rb"))
  local text = file:read("*a")
  file:close()
  return text
end

local function write(path, text)
  local file = assert(io.open(path, "wb"))
  file:write(text)
  file:close()
end

local function replaced(text, old, new)
  local first, last = text:find(old, 1, true)
  assert(first, "no " .. old)
  return text:sub(1, first - 1) .. new .. text:sub(last + 1)
end

local function equal(got, wanted)
  assert(vim.deep_equal(got, wanted), ("got %s\nwanted %s"):format(vim.inspect(got), vim.inspect(wanted)))
end

local function wait(what, condition)
  assert(vim.wait(30000, condition, 10), "gave up waiting for " .. what)
end

assert(load(read(editors .. "/../docs/editors.md"):match("```lua\n(.-)```")))()

local TRAIN, LOSSES = read(editors .. "/project/train.py"), read(editors .. "/project/losses.py")
local CUT = "np.linalg.norm(images - restored)"
local function repaired(text)
  text = text:gsub("import numpy as np\r?\n", "")
  return replaced(text, "tf.convert_to_tensor(" .. CUT .. ", dtype=tf.float32)", "tf.norm(images - restored)")
end

--- Opens losses.py of a new project, with the cursor on its finding.
local function open(train, losses)
  local folder = vim.fn.tempname()
  vim.fn.mkdir(folder, "p")
  vim.fn.chdir(folder)
  write("pyproject.toml", "")
  write("train.py", train)
  write("losses.py", losses)
  vim.cmd.edit("losses.py")
  wait("a diagnostic", function() return #vim.diagnostic.get(0) == 1 end)
  local found = vim.diagnostic.get(0)[1]
  equal(found.code, "numpy-call")
  equal(vim.api.nvim_buf_get_text(0, found.lnum, found.col, found.end_lnum, found.end_col, {}), { CUT })
  vim.api.nvim_win_set_cursor(0, { found.lnum + 1, found.col })
end

--- Opens the menu of code actions and takes the first, after `meanwhile`.
local function choose_first(options, meanwhile)
  vim.ui.select = function(items, _, on_choice)
    if meanwhile then meanwhile() end
    on_choice(items[1])
  end
  vim.lsp.buf.code_action(options)
end

local function repair_and_save(options)
  choose_first(options)
  wait("the edit", function() return vim.bo.modified end)
  wait("the diagnostic to go", function() return #vim.diagnostic.get(0) == 0 end)
  vim.cmd("silent wall")
end

local tests = {}
local function test(name, body) table.insert(tests, { name = name, body = body }) end

test("the quick-fix is saved, and undone in one step", function()
  open(TRAIN, LOSSES)
  repair_and_save()
  equal(read("losses.py"), repaired(LOSSES))
  vim.cmd("silent undo | silent write")
  equal(read("losses.py"), LOSSES)
  wait("the diagnostic to return", function() return #vim.diagnostic.get(0) == 1 end)
end)

test("fix-all keeps emoji and CRLF", function()
  local losses = replaced(LOSSES, "    return", '    größe = "🎯"; return'):gsub("\n", "\r\n")
  open(TRAIN, losses)
  repair_and_save({ context = { only = { "source.fixAll.tapefix" } } })
  equal(read("losses.py"), repaired(losses))
end)

local CALL = "= reconstruction_error(model, images)"
local TWO_CUTS = "import numpy as np\n" .. replaced(TRAIN, CALL, "= np.square(reconstruction_error(model, images))")

test("a repair reaches a file that is not open", function()
  open(TWO_CUTS, LOSSES)
  repair_and_save()
  equal(read("losses.py"), repaired(LOSSES))
  equal(read("train.py"), replaced(TRAIN, CALL, "= tf.square(reconstruction_error(model, images))"))
end)

test("a stale repair changes neither file", function()
  open(TWO_CUTS, LOSSES)
  local refused = false
  vim.lsp.handlers["window/showMessage"] = function(_, told) refused = told.message:find("train.py has changed") end
  choose_first(nil, function() write("train.py", "# moved\n" .. TWO_CUTS) end)
  wait("the refusal", function() return refused end)
  vim.wait(200)
  vim.cmd("silent wall")
  equal({ read("losses.py"), read("train.py") }, { LOSSES, "# moved\n" .. TWO_CUTS })
end)

test("a change on disk is noticed", function()
  open(TRAIN, LOSSES)
  write("train.py", replaced(TRAIN, CALL, "= tf.norm(model(images))"))
  wait("the diagnostic to go", function() return #vim.diagnostic.get(0) == 0 end)
end)

local failed = 0
for _, each in ipairs(tests) do
  local ok, problem = pcall(each.body)
  io.write(ok and "ok    " or "FAIL  ", each.name, ok and "" or "\n" .. tostring(problem), "\n")
  failed = failed + (ok and 0 or 1)
  vim.cmd("silent %bwipeout!")
  for _, client in ipairs(vim.lsp.get_clients()) do client:stop() end
end
io.write(("neovim: %d passed, %d failed\n"):format(#tests - failed, failed))
vim.cmd(failed == 0 and "qall!" or "cquit")
