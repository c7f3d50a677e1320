-- Uses playbind as a writer would, and saves what Neovim showed in seen.json.
local seen = {}

local function wait_for(what, ready)
  assert(vim.wait(120000, ready, 20), "timed out waiting for " .. what)
end

local function line(number)
  return vim.api.nvim_buf_get_lines(0, number - 1, number, true)[1]
end

local function run()
  vim.cmd("edit content/go.md")
  wait_for("diagnostics", function() return #vim.diagnostic.get(0) > 0 end)
  local found = vim.diagnostic.get(0)[1]
  seen.underlined = line(found.lnum + 1):sub(found.col + 1, found.end_col)

  vim.api.nvim_buf_set_text(0, found.lnum, found.col, found.lnum, found.end_col, { "tests" })
  wait_for("the diagnostic to go", function() return #vim.diagnostic.get(0) == 0 end)

  vim.api.nvim_win_set_cursor(0, { found.lnum + 1, found.col + 1 })
  vim.lsp.buf.rename("testing")
  wait_for("the rename", function() return line(found.lnum + 1):find("testing") ~= nil end)
  vim.cmd("silent wall")

  vim.lsp.buf.definition()
  wait_for("the jump", function() return vim.fn.expand("%:t") ~= "go.md" end)
  seen.jumped_to = vim.fn.expand("%:t")
end

local ok, problem = pcall(run)
seen.problem = not ok and problem or nil
vim.fn.writefile({ vim.fn.json_encode(seen) }, "seen.json")
vim.cmd("qall!")
