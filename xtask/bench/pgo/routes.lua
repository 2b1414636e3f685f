-- Shortest paths through a grid, with a heap that is an object, and their routes as text.
local Heap = {}
Heap.__index = Heap

function Heap:push(item)
    local at = #self + 1
    while at > 1 and self[at // 2].cost > item.cost do
        self[at], at = self[at // 2], at // 2
    end
    self[at] = item
end

function Heap:pop()
    local first, last, at = self[1], table.remove(self), 1
    while 2 * at <= #self do
        local child = 2 * at
        if child < #self and self[child + 1].cost < self[child].cost then
            child = child + 1
        end
        if last.cost <= self[child].cost then
            break
        end
        self[at], at = self[child], child
    end
    if #self > 0 then
        self[at] = last
    end
    return first
end

local SIDE, STEPS = 120, { { 0, 1 }, { 1, 0 }, { 0, -1 }, { -1, 0 } }
local total = 0
for round = 1, 8 do
    local heap, seen, route = setmetatable({}, Heap), {}, {}
    heap:push({ x = 1, y = 1, cost = 0 })
    while #heap > 0 do
        local here = heap:pop()
        local name = here.x .. ":" .. here.y
        if not seen[name] then
            seen[name], route[#route + 1] = true, name
            total = total + here.cost
            for _, step in ipairs(STEPS) do
                local x, y = here.x + step[1], here.y + step[2]
                if math.min(x, y) >= 1 and math.max(x, y) <= SIDE then
                    heap:push({ x = x, y = y, cost = here.cost + (x * y + round) % 9 + 1 })
                end
            end
        end
    end
    total = total + select(2, table.concat(route, ","):gsub("(%d+):1,", "%1;"))
end
print(total)
