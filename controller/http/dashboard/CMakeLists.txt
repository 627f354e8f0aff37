add_library(rookery_dashboard STATIC files.c)

# files.c lists the same names.
foreach(name index.html icon.svg style.css
             api.js chart.js dom.js format.js health.js losses.js main.js map.js overview.js rig.js)
    string(MAKE_C_IDENTIFIER dashboard_${name} symbol)
    rookery_embed(rookery_dashboard ${symbol} ${name})
endforeach()
