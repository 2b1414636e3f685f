-- Trees, sorting, text and arithmetic.
local function tree(depth)
    return depth == 0 and {} or { left = tree(depth - 1), right = tree(depth - 1) }
end

local function size(node)
    return node.left and 1 + size(node.left) + size(node.right) or 1
end

local total = 0
for round = 1, 40 do
    total = total + size(tree(13))
    local numbers, words, counts = {}, {}, {}
    for i = 1, 10000 do
        numbers[i] = (i * 7919 + round) % 10007
        words[#words + 1] = string.format("w%d", numbers[i] % 500)
    end
    table.sort(numbers, function(a, b) return a > b end)
    for word in table.concat(words, " "):gmatch("%w+") do
        counts[word] = (counts[word] or 0) + 1
    end
    for word, count in pairs(counts) do
        total = total + count * #word:sub(2)
    end
    local x = 0.5
    for i = 1, 200000 do
        x = x * 0.99 + math.sqrt(numbers[i % 10000 + 1])
    end
    total = total + math.floor(x)
end
print(total)
